sources += files(
  'construct.c',
  'identity.c',
  'instance.c',
  'members.c',
  'reflection.c',
  'transforms.c',
  'types.c',
)
