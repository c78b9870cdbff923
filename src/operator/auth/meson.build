sources += files(
  'given_tokens.c',
  'sessions.c',
  'suspension.c',
  'tokens.c',
)
