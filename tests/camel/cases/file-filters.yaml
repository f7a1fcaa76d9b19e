# order: any
# files: listed
- from:
    uri: "file:{{work}}/in"
    parameters: {initialDelay: 0, repeatCount: 1, noop: true, recursive: true, filterFile: "${file:size} < 6", filterDirectory: "${file:onlyname} != 'skip'"}
    steps: [{log: "= filtered ${file:name}"}]
- from:
    uri: "file:{{work}}/in?initialDelay=0&repeatCount=1&noop=true&recursive=true&includeHiddenDirs=true&antInclude=**/*.txt&antFilterCaseSensitive=false"
    steps: [{log: "= any case ${file:name}"}]
- from:
    uri: "file:{{work}}/pre?initialDelay=0&repeatCount=1&preMove=working&move=../done"
    steps:
      - log: "= moved ${file:name} ${file:onlyname} ${file:path} ${file:parent} ${header.CamelFileNameConsumed}: ${body}"
      - to: "file:{{work}}/out"
- from:
    uri: "file:{{work}}/none?initialDelay=1&delay=1&timeUnit=SECONDS&repeatCount=1&sendEmptyMessageWhenIdle=true&useFixedDelay=false"
    steps: [{log: "= idle [${body}] [${file:name}]"}, {log: END}]
