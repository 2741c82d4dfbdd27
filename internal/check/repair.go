package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// ReportName is the report of a repair, in its folder.
const ReportName = "report.json"

// plan is a repair that is ready to be made. A crash after any step loses nothing:
//
//  1. Write and sync new segments. Nothing names them, so the directory is as it was.
//  2. Write the plan, as manifest.Repairing. From here on no broker starts, and the
//     next repair carries out this one.
//  3. Move what is replaced to the folder, and empty the journal.
//  4. Write the new manifest and the report.
//  5. Remove the plan.
type plan struct {
	Report *Report `json:"report"`
	// Aside are the files that go to the folder, if they exist.
	Aside    []string `json:"aside"`
	Manifest []byte   `json:"manifest"`
}

func (c *checker) plan(e *broker.Examination) (*plan, error) {
	aside, wholeJournal := map[string]bool{manifest.Name: true, manifest.Copy: true}, c.Standing == broker.Rejoins
	for _, d := range c.Damage {
		if strings.HasPrefix(d.File, journal.Dir) {
			wholeJournal = true
		} else {
			aside[d.File] = true
		}
	}
	if wholeJournal {
		names, err := journalFiles(c.view)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			aside[name] = true
		}
	}
	m, err := e.Rebuild(aside)
	if err != nil {
		return nil, err
	}
	taken, err := c.view.List(vfs.DamagedDir)
	folder := time.Now().UTC().Format("repair-20060102-150405")
	for slices.Contains(taken, folder) {
		folder += "+"
	}
	if err != nil {
		return nil, err
	}
	c.Status, c.Folder = Repaired, path.Join(vfs.DamagedDir, folder)
	return &plan{Report: c.Report, Aside: slices.Sorted(maps.Keys(aside)), Manifest: m.Encode()}, nil
}

func journalFiles(dir vfs.FS) (files []string, err error) {
	names, err := dir.List(journal.Dir)
	for _, name := range names {
		if name = path.Join(journal.Dir, name); journal.Owns(name) {
			files = append(files, name)
		}
	}
	return files, err
}

func (p *plan) commit(dir vfs.FS) error {
	data, err := json.Marshal(p)
	if err == nil {
		err = vfs.WriteAtomic(dir, manifest.Repairing, data)
	}
	if err != nil {
		return err
	}
	return p.carryOut(dir)
}

func readPlan(dir vfs.FS) (*plan, error) {
	data, err := vfs.ReadFile(dir, manifest.Repairing)
	if err != nil {
		return nil, err
	}
	p := new(plan)
	if err = json.Unmarshal(data, p); err == nil {
		_, err = manifest.Parse(p.Manifest)
	}
	if err == nil && (p.Report == nil || path.Dir(p.Report.Folder) != vfs.DamagedDir || slices.ContainsFunc(p.Aside, func(name string) bool { return !known(name) })) {
		err = errors.New("it names files that are not Leveret's")
	}
	if err != nil {
		return nil, fmt.Errorf("%s, the plan of a repair that was interrupted, cannot be used: %w", manifest.Repairing, err)
	}
	return p, nil
}

// carryOut does steps 3 to 5, whichever of them have been done before.
func (p *plan) carryOut(dir vfs.FS) error {
	if err := p.setAside(dir); err != nil {
		return err
	}
	// What is left of the journal is sound, and the new manifest has it.
	spent, err := journalFiles(dir)
	if err != nil {
		return err
	}
	for _, name := range append(spent, journal.StartedName) {
		if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := dir.SyncDir(journal.Dir); err != nil {
		return err
	}
	m, err := manifest.Parse(p.Manifest)
	if err == nil {
		err = manifest.Write(dir, m)
	}
	if err != nil {
		return err
	}
	report, err := json.MarshalIndent(p.Report, "", "  ")
	if err == nil {
		err = vfs.WriteAtomic(dir, path.Join(p.Report.Folder, ReportName), report)
	}
	if err == nil {
		err = dir.Remove(manifest.Repairing)
	}
	if err != nil {
		return err
	}
	return dir.SyncDir(".")
}

func (p *plan) setAside(dir vfs.FS) error {
	folder := p.Report.Folder
	if err := dir.MkdirAll(folder); err != nil {
		return err
	}
	if err := errors.Join(dir.SyncDir("."), dir.SyncDir(vfs.DamagedDir)); err != nil {
		return err
	}
	moved, err := dir.List(folder)
	if err != nil {
		return err
	}
	left := map[string]bool{}
	for _, name := range p.Aside {
		if left[path.Dir(name)] = true; slices.Contains(moved, path.Base(name)) {
			continue // what has that name now is new
		}
		if err := dir.Rename(name, path.Join(folder, path.Base(name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range slices.Concat([]string{folder}, slices.Sorted(maps.Keys(left))) {
		if err := dir.SyncDir(name); err != nil {
			return err
		}
	}
	return nil
}
