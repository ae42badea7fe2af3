"""What controllers and the garbage collector delete once one object is deleted."""
