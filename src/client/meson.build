sources += files(
  'api.c',
  'cell_address.c',
  'feed.c',
)
