"""From files and objects in memory to a table whose columns have no meaning yet."""
