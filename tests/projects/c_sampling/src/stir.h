unsigned stir(unsigned value, int times);
