"""What a picture holds, whoever draws it."""
