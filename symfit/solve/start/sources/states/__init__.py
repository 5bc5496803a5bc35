"""Start values for differential equations."""
