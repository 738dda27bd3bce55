"""What an analyst asks of a fitted model, answered as labelled tables."""
