"""The files of the aerial-dota model. DOTA's terms are academic use only."""
