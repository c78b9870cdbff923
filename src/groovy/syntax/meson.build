sources += files(
  'diagnostic.c',
  'lexer.c',
  'parse_expression.c',
  'parse_statement.c',
  'parser.c',
  'syntax.c',
)
