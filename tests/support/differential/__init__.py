"""Generated updates, sent by the real kubectl and Helm to a real API server, beside presync's predictions."""
