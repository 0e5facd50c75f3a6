"""The catalog, blobs and search: the local market and its HTTP twin."""
