"""Scoring, choosing and picturing a k-NN model. Import each from its module: they load different libraries."""
