<!-- Camel for the step benchmarks. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>drover</groupId>
  <artifactId>bench-steps</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-bean</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-direct</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-file</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-log</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-main</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-seda</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-xpath</artifactId><version>${camel}</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-yaml-dsl</artifactId><version>${camel}</version></dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>jsonpath</id>
      <activation><property><name>camel</name><value>4.17.0</value></property></activation>
      <dependencies>
        <dependency><groupId>org.apache.camel</groupId><artifactId>camel-jsonpath</artifactId><version>${camel}</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
