"""From derivatives to generated source, and from that source to cached machine code."""
