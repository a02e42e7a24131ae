"""What every model shares: errors, progress, parallel work, results and their saved form."""
