package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// machine is the hardware that figures belong to.
type machine struct {
	CPU       string `json:"cpu"`
	Cores     int    `json:"cores"`
	MemoryGiB int    `json:"memory_gib"`
	System    string `json:"system"`
	Go        string `json:"go"`
}

func (m machine) String() string {
	return fmt.Sprintf("%d cores of %s, %d GiB of memory, %s, %s", m.Cores, m.CPU, m.MemoryGiB, m.System, m.Go)
}

func (m machine) sameHardware(other machine) bool {
	return m.CPU == other.CPU && m.Cores == other.Cores && m.MemoryGiB == other.MemoryGiB
}

func thisMachine() (machine, error) {
	m := machine{CPU: runtime.GOARCH, Cores: runtime.NumCPU(), Go: runtime.Version()}
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return m, fmt.Errorf("compare needs Linux: %w", err)
	}
	version, _, _ := strings.Cut(strings.TrimSpace(string(release)), "-")
	m.System = "Linux " + version
	if name := procField("/proc/cpuinfo", "model name"); name != "" {
		m.CPU = name
	}
	total, _ := strconv.Atoi(strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"))
	m.MemoryGiB = (total + mib/2) / mib
	return m, nil
}

// procField returns the value on the first "name: value" line, or "" for none.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// processAge is how long ago a process started, to a hundredth of a second.
func processAge(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	uptime, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return 0, err
	}
	// The start is the 20th field after the name, which may itself hold spaces.
	const startField, ticksPerSecond = 19, 100
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var ticks, seconds float64
	if _, err := fmt.Sscan(fields[startField]+" "+string(uptime), &ticks, &seconds); err != nil {
		return 0, err
	}
	return time.Duration((seconds - ticks/ticksPerSecond) * float64(time.Second)), nil
}

// syncRate is how often in a second the disk under dir can write a block and
// sync it. It overwrites a file, past the page cache, which is the quickest way.
func syncRate(dir string) (float64, error) {
	const name, blocks = "syncs", 2048
	fs, err := vfs.OS(dir)
	if err != nil {
		return 0, err
	}
	if err := vfs.WriteAtomic(fs, name, make([]byte, blocks*vfs.BlockSize)); err != nil {
		return 0, err
	}
	file, err := fs.OpenDirect(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	block := vfs.AlignedBuffer(vfs.BlockSize)
	rand.Read(block)
	began, n := time.Now(), int64(0)
	for ; time.Since(began) < time.Second; n++ {
		if _, err := file.WriteAt(block, n%blocks*vfs.BlockSize); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
	}
	return float64(n) / time.Since(began).Seconds(), nil
}
