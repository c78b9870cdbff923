sources += files(
  'cache.c',
  'database.c',
  'documents.c',
  'ledger.c',
  'migrate.c',
  'store.c',
)
