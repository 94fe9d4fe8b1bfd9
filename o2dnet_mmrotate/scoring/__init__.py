"""The DOTA and ICDAR 2015 protocols."""
