unsigned obstacles(unsigned value);
