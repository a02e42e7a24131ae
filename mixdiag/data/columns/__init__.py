"""What the columns of a table hold: ids, scores, totals and other variables."""
