sources += files(
  'audit.c',
  'call.c',
  'feed_source.c',
  'permit.c',
  'queries.c',
  'registry.c',
  'shares.c',
  'watch.c',
  'writes.c',
)
