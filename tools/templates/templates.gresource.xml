<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/drover/templates">
    <file>component.c</file>
    <file>meson.build.in</file>
    <file>pool.c</file>
    <file>processor.c</file>
    <file>strategy.c</file>
  </gresource>
</gresources>
