package api_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestImportAnswersWithAReportOnlyIfThereIsSomethingToTell(t *testing.T) {
	_, guest := start(t)
	const sound, stream = `{"queues": [{"name": "q", "vhost": "/"}]}`, `{"queues": [{"name": "s", "vhost": "/", "type": "stream"}]}`
	guest.post("/api/definitions?dry_run=true", sound).has(`{"dry_run": true, "loaded": {"queues": 1}, "unsupported": []}`)
	guest.get("/api/definitions").has(`{"queues": [], "users": [{"name": "guest"}]}`)
	guest.do("POST", "/api/definitions", sound+strings.Repeat(" ", 2<<20)).expect(http.StatusNoContent)
	guest.post("/api/definitions", stream).has(`{"unsupported": [{"kind": "queue", "vhost": "/", "name": "s", "skipped": true}]}`)
	guest.do("POST", "/api/definitions", `{"queues": [{"vhost": "/"}]}`).expect(http.StatusBadRequest, "queues[0]: name: it is missing")
	guest.get(path("definitions", "/")).has(`{"queues": [{"name": "q", "vhost": null}], "users": null}`)
	guest.do("POST", path("definitions", "nowhere"), sound).expect(http.StatusNotFound)
}

func TestDefinitionsComeAndGoAsABrowserSendsThem(t *testing.T) {
	_, guest := start(t)
	upload := func(field string) response {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		brokertest.Must(t, form.WriteField("redirect", "../#/import-succeeded"))
		file, err := form.CreateFormFile(field, "d.json")
		brokertest.Must(t, err)
		_, err = io.WriteString(file, `{"queues": [{"name": "q"}]}`)
		brokertest.Must(t, err)
		brokertest.Must(t, form.Close())
		return guest.with("Content-Type", form.FormDataContentType()).do("POST", path("definitions", "/"), body.Bytes())
	}
	upload("other").expect(http.StatusBadRequest, "no field named file")
	upload("file").expect(http.StatusNoContent)
	saved := guest.get("/api/definitions?download=a%22%0D%0Ab.json").has(`{"queues": [{"name": "q", "vhost": "/"}]}`)
	brokertest.Equal(t, "the header", saved.header.Get("Content-Disposition"), "attachment; filename*=utf-8''a%22%0D%0Ab.json")
}
