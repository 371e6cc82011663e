"""`kinecho multiply`: a few takes become many, for new placements of the objects."""
