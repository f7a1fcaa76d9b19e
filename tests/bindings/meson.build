interpreters = [find_program('gjs', required: false), find_program('lua5.3', required: false)]

if has_python and vapigen.found() and interpreters[0].found() and interpreters[1].found()
  binding_environment = {
    'DROVER_BUILD': meson.project_build_root(),
    'GI_TYPELIB_PATH': meson.project_build_root() / 'libcore',
    'LD_LIBRARY_PATH': meson.project_build_root() / 'libcore',
    'LUA_PATH': meson.project_source_root() / 'bindings/lua/?.lua;;',
    'PYTHONPATH': meson.project_build_root() / 'bindings/python',
    'PYTHONDONTWRITEBYTECODE': '1',
  }
  foreach file : ['asyncio', 'bindings', 'extensions', 'overrides', 'subclasses', 'parallel']
    test(file, python, args: ['-m', 'pytest', '-q', files('test_' + file + '.py')], env: binding_environment,
      depends: [plugins, gir, python_overrides], suite: ['bindings', 'slow'], timeout: 1800)
  endforeach
  test('install', python, args: ['-m', 'pytest', '-q', meson.current_source_dir() / '../install'],
    suite: ['install', 'slow'], timeout: 3600, priority: 1)
else
  test('bindings', find_program('sh'), args: ['-c', 'echo "Python, GJS, Lua or Vala is not installed"; exit 77'])
endif

# tests/install builds these sources against an installation. The targets here only add them to compile_commands.json.
static_library('static-program', '../install/static-program.c', dependencies: drover_dep, build_by_default: false)
executable('priority-order', '../install/priority-order.c', dependencies: drover_dep, build_by_default: false)
static_library('example-plugins', '../../examples/priority-pool/priority.c',
  dependencies: drover_dep, build_by_default: false)
