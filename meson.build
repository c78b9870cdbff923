project('varroa', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DVR_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter', # callbacks take what their table dictates
  '-Wno-missing-field-initializers', # table rows leave out what they do not need
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat-security', '-Wvla',
  '-Wno-error=deprecated-declarations', # newer libraries' replacements are missing from the oldest that we take
  '-fstack-protector-strong',
  language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,relro,-z,now'), language: 'c')

libraries = [
  dependency('cjose', version: '>= 0.6.2'),
  dependency('expat', version: '>= 2.4'),
  dependency('glib-2.0', version: '>= 2.70', include_type: 'system'),
  dependency('jansson', version: '>= 2.14'),
  dependency('ldap', version: '>= 2.5'),
  dependency('lber'),
  dependency('libarchive', version: '>= 3.6'),
  dependency('libcurl', version: '>= 7.84'),
  dependency('libmicrohttpd', version: '>= 0.9.73'),
  dependency('libpcre2-8', version: '>= 10.34'),
  dependency('libssh', version: '>= 0.10'),
  dependency('libzstd', version: '>= 1.4'),
  dependency('openssl', version: '>= 3.0'),
  dependency('sqlite3', version: '>= 3.37'),
  dependency('threads'),
  dependency('yaml-0.1'),
  cc.find_library('m', required: false),
]
headers = include_directories('include', 'src')
# Saves a third of the compile time. An unoptimised build goes without, so it suits ccache and shows a missing include.
precompiled = get_option('optimization') == '0' ? [] : meson.project_source_root() / 'include/libraries.h'

# Declared without their sanitizers too, so that they are linted.
asan = static_library('asan-options', 'tests/asan.c', build_by_default: false)
tsan = static_library('tsan', 'tests/tsan.c', dependencies: libraries, build_by_default: false)

subdir('src')

varroa = executable('varroa', 'src/main.c',
  link_whole: get_option('b_sanitize') == 'thread' ? tsan : [],
  dependencies: core,
  install: true)
varroactl = custom_target('varroactl',
  input: varroa,
  output: 'varroactl',
  command: ['ln', '-sf', 'varroa', '@OUTPUT@'],
  build_by_default: true)
install_symlink('varroactl', pointing_to: 'varroa', install_dir: get_option('bindir'))

# The programs print their own man pages and completion, which a cross build cannot ask them for.
if meson.can_run_host_binaries()
  share = get_option('datadir')
  foreach name, program : {'varroa': varroa, 'varroactl': varroactl}
    foreach file : [
      [name + '.1', ['manual'], get_option('mandir') / 'man1'],
      [name + '.bash', ['completion', 'bash'], share / 'bash-completion/completions'],
      ['_' + name, ['completion', 'zsh'], share / 'zsh/site-functions'],
    ]
      custom_target(file[0],
        output: file[0],
        command: [program, file[1]],
        depends: varroa,
        capture: true,
        install: true,
        install_dir: file[2])
    endforeach
  endforeach
endif

subdir('deploy/systemd')
subdir('tests/bench')
subdir('tests/fuzz')
subdir('tests/unit')
