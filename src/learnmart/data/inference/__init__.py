"""Works out a file's headers, and the types and roles of its columns."""
