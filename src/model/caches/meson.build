sources += files(
  'filter.c',
  'listing.c',
  'path.c',
)
