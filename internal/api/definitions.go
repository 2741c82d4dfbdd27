package api

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"

	"github.com/leveret-mq/leveret/internal/definitions"
)

// definitionsLimit is also a share of the memory limit, since a file is decoded whole.
func definitionsLimit(s *server) int64 { return max(min(128<<20, s.bulk.size), defaultBodyLimit) }

func definitionsRoutes() []route {
	return []route{
		get("/api/definitions", administrator, exportDefinitions),
		get("/api/definitions/{vhost}", administrator, exportDefinitions),
		post("/api/definitions", administrator, importDefinitions).limitedBy("memory-limit", definitionsLimit),
		post("/api/definitions/{vhost}", administrator, importDefinitions).limitedBy("memory-limit", definitionsLimit),
	}
}

func exportDefinitions(r *request) error {
	if name := r.query().text("download"); name != "" {
		r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	if err := r.holdBulk(definitionsLimit(r.server)); err != nil {
		return err
	}
	return r.reply(definitions.Export(r.broker.Topology(), r.vhost))
}

// importDefinitions answers 204, as RabbitMQ does, only if there is nothing to tell.
func importDefinitions(r *request) error {
	q := r.query()
	dryRun, wantsReport := q.flag("dry_run"), q.flag("report")
	if q.err != nil {
		return q.err
	}
	file, err := r.upload()
	if err != nil {
		return err
	}
	report, err := definitions.Import(r.broker, file, definitions.Options{Into: r.vhost, DryRun: dryRun})
	if mistakes, invalid := errors.AsType[definitions.Invalid](err); invalid {
		return badRequest("nothing was imported: %s", mistakes)
	} else if err != nil {
		return &failure{failureOf(err).status, "incomplete", err.Error()}
	}
	if !dryRun {
		report.Log(r.server.Logger.With("user", r.user.Name))
	}
	if dryRun || wantsReport || len(report.Unsupported) > 0 {
		return r.reply(report)
	}
	return nil
}

// upload returns the body, or if that is a form, its field named file.
func (r *request) upload() ([]byte, error) {
	body, err := r.body()
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // any other type is taken for JSON
	if err != nil || kind != "multipart/form-data" {
		return body, err
	}
	for form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			return nil, badRequest("the form has no field named file")
		}
		if part.FormName() == "file" {
			if body, err = io.ReadAll(part); err != nil {
				return nil, badRequest("the form ends in the middle of its file")
			}
			return body, nil
		}
	}
}
