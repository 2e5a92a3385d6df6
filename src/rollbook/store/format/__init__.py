"""The bytes of a run's files: records, journals, Parquet segments, notes and the manifest."""
