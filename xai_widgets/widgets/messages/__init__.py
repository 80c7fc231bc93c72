"""What crosses to the browser: the types of messages, their encoding, and the privacy rule."""
