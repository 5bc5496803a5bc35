"""What a formula's tree shows of its parameters and its terms."""
