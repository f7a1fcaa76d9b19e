subdir('file')
subdir('kafka')
subdir('seda')
