"""What is dear to read or compute, kept in memory and on disk."""
