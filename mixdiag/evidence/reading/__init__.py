"""From texts to numbers: whose words they are, which n-grams they hold, and what those predict."""
