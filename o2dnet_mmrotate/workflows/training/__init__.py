"""From a labelled data set to a model, with no config written by the user."""
