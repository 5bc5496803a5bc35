"""What a finished fit can tell: errors, intervals, predictions and comparisons."""
