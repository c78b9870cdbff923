sources += files(
  'container.c',
  'driver.c',
  'engine.c',
  'frames.c',
  'image.c',
  'link.c',
  'nested.c',
  'service.c',
  'sweep.c',
)
