"""Types that cross a process boundary. They import nothing of the server."""
