package api

import (
	"net/http"
	"time"

	"github.com/leveret-mq/leveret/internal/backup"
)

func backupRoutes() []route { return []route{get("/api/backup", administrator, getBackup)} }

func getBackup(r *request) error {
	began := time.Now()
	moment, err := r.broker.Moment()
	if err != nil {
		return err
	}
	defer moment.Close()
	r.w.Header().Set("Content-Disposition", `attachment; filename="leveret-backup.tar"`)
	body := r.stream("application/x-tar")
	if r.Method == http.MethodHead {
		return nil
	}
	if err := backup.Write(body, r.server.Node, moment); err != nil {
		return err
	}
	r.server.Logger.Info("sent a backup", "user", r.user.Name, "peer", r.RemoteAddr, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
