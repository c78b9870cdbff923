sources += files(
  'audit.c',
  'backend.c',
  'call.c',
  'feed_source.c',
  'permit.c',
  'principal.c',
  'queries.c',
  'reconciler.c',
  'registry.c',
  'shares.c',
  'watch.c',
  'writes.c',
)
