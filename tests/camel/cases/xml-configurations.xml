<!-- camel: 4.17.0 -->
<camel>
  <routeConfiguration>
    <onException>
      <exception>java.lang.Exception</exception>
      <handled><constant>true</constant></handled>
      <log message="= the general handler, in ${header.where}"/>
      <to uri="seda:second"/>
    </onException>
  </routeConfiguration>
  <routeConfiguration id="special">
    <onException>
      <exception>java.lang.Exception</exception>
      <handled><constant>true</constant></handled>
      <log message="= the special handler, in ${header.where}"/>
      <log message="END"/>
    </onException>
  </routeConfiguration>

  <route>
    <from uri="scheduler:once?initialDelay=0&amp;repeatCount=1"/>
    <setHeaders>
      <setHeader name="where"><constant>first</constant></setHeader>
      <setHeader name="count"><simple resultType="int">3</simple></setHeader>
    </setHeaders>
    <setVariable name="list"><constant>a;b</constant></setVariable>
    <split>
      <tokenize token=";" source="variable:list"/>
      <setProperty name="part"><simple>${body}${header.count}</simple></setProperty>
      <setBody><exchangeProperty>part</exchangeProperty></setBody>
      <log message="= ${body} of ${variable.list}"/>
    </split>
    <loadBalance>
      <roundRobinLoadBalancer/>
      <log message="= the first branch"/>
      <log message="= the second branch"/>
    </loadBalance>
    <to uri="mock:seen"/>
    <throwException exceptionType="java.lang.IllegalStateException" message="one"/>
  </route>

  <route routeConfigurationId="special">
    <from uri="seda:second"/>
    <setHeader name="where"><constant>second</constant></setHeader>
    <throwException exceptionType="java.lang.IllegalStateException" message="two"/>
  </route>
</camel>
