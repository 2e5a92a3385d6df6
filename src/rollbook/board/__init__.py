"""The live dashboard behind `rollbook board`. It arranges what `query` computes, and never writes."""
