"""What crosses to the browser, and how it is encoded."""
