"""A verdict for people: text and Markdown."""
