python_option = get_option('python').require(has_gir, error_message: needs_gir)
python = import('python').find_installation('python3', modules: 'gi', required: python_option)
has_python = python.found() and python.dependency(version: '>= 3.15', required: python_option).found()

if not has_python and python_option.allowed()
  warning('The Python overrides will not be built: they require python3 3.15 or later in PATH, with its headers and',
    'PyGObject. Pass -Dpython=disabled if that is intended.')
endif

if has_python
  python_native = python.extension_module('_drover', 'native.c',
    dependencies: [drover_dep, python.dependency().as_system()],
    gnu_symbol_visibility: 'hidden',
    subdir: 'gi/overrides',
    install: true,
  )
  python.install_sources('Drover.py', '_drover.pyi', subdir: 'gi/overrides', pure: false)

  # Lays this build directory out so that it works as a PYTHONPATH entry.
  python_overrides = custom_target('python-overrides',
    input: [files('Drover.py'), python_native],
    output: 'gi',
    command: ['sh', '-c', 'mkdir -p "$0/overrides" && ln -sfr "$@" "$0/overrides" && touch "$0"', '@OUTPUT@', '@INPUT@'],
    build_by_default: true,
  )
  devenv_targets += python_overrides
  meson.add_devenv({'PYTHONPATH': meson.current_build_dir()}, method: 'prepend')
endif
