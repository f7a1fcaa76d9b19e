# What other languages need beyond the typelib, and the API reference, which also comes from the GIR.
needs_gir = 'it is generated from the GIR; enable introspection'

subdir('python')

if has_gir
  devenv_targets += gir
  meson.add_devenv({'LUA_PATH': meson.current_source_dir() / 'lua/?.lua;;'})
  foreach version : ['5.1', '5.2', '5.3']
    install_data('lua/lgi/override/Drover.lua', install_dir: get_option('datadir') / 'lua' / version / 'lgi/override')
  endforeach
endif

vapigen = find_program('vapigen', required: get_option('vapi').require(has_gir, error_message: needs_gir))
if vapigen.found()
  vapi_dep = gnome.generate_vapi(api_name,
    sources: [gir[0], 'vala/Drover-1.0-custom.vala'],
    packages: 'gio-2.0',
    metadata_dirs: meson.current_source_dir() / 'vala',
    install: true,
  )
endif

gi_docgen = find_program('gi-docgen', required: get_option('api_reference').require(has_gir, error_message: needs_gir))
if gi_docgen.found()
  custom_target('api-reference',
    input: [files('reference/drover.toml'), gir[0]],
    output: api_name,
    command: [gi_docgen, 'generate', '--quiet', '--fatal-warnings', '--no-namespace-dir', '--config=@INPUT0@',
      '--output-dir=@OUTPUT@', '@INPUT1@'],
    install: true,
    install_dir: get_option('datadir') / 'doc',
  )
endif
