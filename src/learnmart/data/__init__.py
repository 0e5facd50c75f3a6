"""Tables, text and images become one Dataset."""
