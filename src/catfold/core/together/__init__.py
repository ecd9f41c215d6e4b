"""What columns say together: joint effects and the search for crosses, on a sample of rows."""
