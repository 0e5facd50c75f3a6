"""What PostgreSQL holds for searching text and pictures. All of it is derived from the catalog."""
