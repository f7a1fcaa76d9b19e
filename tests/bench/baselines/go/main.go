// The baseline for Go's goroutines, channels, timers and network poller.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// These must match targets/echo.h.
const (
	echoMessageSize = 64
	echoRequests    = 30
)

// A workload returns the number of completed tasks and the measurement.
var workloads = map[string]func(count int) (int, float64){
	"spawn":           runSpawn,
	"pingpong":        runPingpong,
	"sleepers":        runSleepers,
	"sleepers-memory": runSleepersMemory,
	"timers":          runTimers,
	"echo":            runEcho,
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func getNanosecondsPerTask(start time.Time, count int) float64 {
	return float64(time.Since(start).Nanoseconds()) / float64(count)
}

// runGoroutines starts count goroutines that each sleep for the given duration, and waits for all of them.
func runGoroutines(count int, sleep time.Duration) int {
	var completed atomic.Int64
	done := make(chan struct{})
	task := func() {
		if sleep > 0 {
			time.Sleep(sleep)
		}
		if completed.Add(1) == int64(count) {
			close(done)
		}
	}
	for range count {
		go task()
	}
	<-done
	return int(completed.Load())
}

func runSpawn(count int) (int, float64) {
	start := time.Now()
	completed := runGoroutines(count, 0)
	return completed, getNanosecondsPerTask(start, count)
}

// getSleepTime returns one second for 100,000 goroutines, and less in a smoke run.
func getSleepTime(count int) time.Duration {
	return time.Duration(count) * 10 * time.Microsecond
}

func runSleepers(count int) (int, float64) {
	start := time.Now()
	completed := runGoroutines(count, getSleepTime(count))
	return completed, (time.Since(start) - getSleepTime(count)).Seconds() * 1000
}

func runSleepersMemory(count int) (int, float64) {
	completed := runGoroutines(count, getSleepTime(count))
	status, err := os.ReadFile("/proc/self/status")
	exitOnError(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	exitOnError(err)
	return completed, kibibytes / 1024
}

func runPingpong(count int) (int, float64) {
	requests, replies, done := make(chan int, 1), make(chan int, 1), make(chan int)
	start := time.Now()
	go func() {
		for range count {
			replies <- <-requests
		}
	}()
	go func() {
		completed := 0
		for range count {
			requests <- 1
			completed += <-replies
		}
		done <- completed
	}()
	completed := <-done
	return completed, getNanosecondsPerTask(start, count)
}

func runTimers(count int) (int, float64) {
	pending := make([]*time.Timer, count)
	cancelled := 0
	start := time.Now()
	for i := range pending {
		pending[i] = time.AfterFunc(time.Duration(60000+i*7919%60000)*time.Millisecond, func() {})
	}
	for _, timer := range pending {
		if timer.Stop() {
			cancelled++
		}
	}
	return cancelled, getNanosecondsPerTask(start, count)
}

func readCPUSeconds() float64 {
	var usage syscall.Rusage
	exitOnError(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// serveConnection echoes until the client disconnects, and returns the number of bytes echoed.
func serveConnection(connection net.Conn) int {
	defer connection.Close()
	buffer := make([]byte, 1024)
	total := 0
	for {
		length, err := connection.Read(buffer)
		if err != nil {
			return total
		}
		_, err = connection.Write(buffer[:length])
		exitOnError(err)
		total += length
	}
}

func runEcho(count int) (int, float64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	exitOnError(err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	load := exec.Command(os.Getenv("DROVER_BENCH_ECHO_LOAD"), strconv.Itoa(port), strconv.Itoa(count))
	load.Stderr = os.Stderr

	var served atomic.Int64
	var connections sync.WaitGroup
	start := readCPUSeconds()
	exitOnError(load.Start())
	for range count {
		connection, err := listener.Accept()
		exitOnError(err)
		connections.Go(func() {
			if serveConnection(connection) == echoMessageSize*echoRequests {
				served.Add(1)
			}
		})
	}
	connections.Wait()
	used := readCPUSeconds() - start
	exitOnError(load.Wait())
	return int(served.Load()), float64(count*echoRequests) / used
}

func main() {
	fmt.Println("Go", strings.TrimPrefix(runtime.Version(), "go"))
	for {
		var workload string
		var count, workers, producers int
		if _, err := fmt.Scan(&workload, &count, &workers, &producers); err != nil {
			return
		}
		fmt.Println(workloads[workload](count))
	}
}
