package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// openAPI is api/openapi.yaml, if that is a valid OpenAPI document and its examples fit their schemas.
var openAPI = sync.OnceValues(func() (*openapi3.T, error) {
	document, err := openapi3.NewLoader().LoadFromFile("../api/openapi.yaml")
	if err != nil {
		return nil, err
	}
	return document, document.Validate(context.Background(), openapi3.EnableSchemaFormatValidation())
})

// wantDocumented fails the test unless the file describes an answer, and allows the request if the server did.
func (a *api) wantDocumented(response *http.Response, data []byte) {
	s := a.scene
	s.t.Helper()
	document, err := openAPI()
	s.Must(err)
	for response != nil {
		request := response.Request
		if err := checkExchange(document, response, data); err != nil {
			s.t.Fatalf("api/openapi.yaml does not fit the %d of %s %s: %v", response.StatusCode, request.Method, request.URL.RequestURI(), err)
		}
		// Of a redirect that led here, the client has kept all but the body.
		response, data = request.Response, nil
	}
}

func checkExchange(document *openapi3.T, response *http.Response, data []byte) error {
	request := response.Request
	item := document.Paths.Value(request.URL.Path)
	if item == nil || item.GetOperation(request.Method) == nil {
		return routers.ErrPathNotFound
	}
	operation := *item.GetOperation(request.Method)
	described := operation.Responses.Status(response.StatusCode)
	if described == nil {
		return fmt.Errorf("it lacks status %d", response.StatusCode)
	}
	// The validator passes any redirect, so it is shown each answer and its description as a 200.
	operation.Responses = openapi3.NewResponses(openapi3.WithStatus(http.StatusOK, described))
	route := &routers.Route{Spec: document, Path: request.URL.Path, PathItem: item, Method: request.Method, Operation: &operation}
	input := &openapi3filter.RequestValidationInput{
		Request: request.Clone(request.Context()),
		Route:   route,
		Options: &openapi3filter.Options{
			AuthenticationFunc:      openapi3filter.NoopAuthenticationFunc,
			ExcludeResponseBody:     data == nil,
			SkipSettingDefaults:     true,
			SchemaValidationOptions: []openapi3.SchemaValidationOption{openapi3.EnableFormatValidation()},
		},
	}
	if response.StatusCode == http.StatusOK {
		if err := checkRequest(input); err != nil {
			return err
		}
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input,
		Status:                 http.StatusOK,
		Header:                 response.Header,
		Body:                   io.NopCloser(bytes.NewReader(data)),
		Options:                input.Options,
	})
}

// checkRequest is for a request that has been sent.
func checkRequest(input *openapi3filter.RequestValidationInput) (err error) {
	request := input.Request
	// The validator passes any parameter that the file lacks.
	for name := range request.URL.Query() {
		if input.Route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("it lacks the parameter %s", name)
		}
	}
	if request.GetBody != nil {
		request.Body, err = request.GetBody()
		if err != nil {
			return err
		}
		// The server reads JSON whatever the type, so that curl -d needs no header.
		request.Header.Set("Content-Type", "application/json")
	}
	return openapi3filter.ValidateRequest(request.Context(), input)
}

// The other tests show that the file has all that the server does. This one shows the reverse.
func TestEachOperationOfTheOpenAPIFileAnswersItsExample(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	document, err := openAPI()
	s.Must(err)
	s.CreateTopic(s.Input, 1)
	a := s.Start("run", "-c", s.Config(inlineFeatures+live+serving)).API()
	a.Await("/readyz", "", "running")
	for path, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			var example []byte
			if operation.RequestBody != nil {
				example, err = json.Marshal(operation.RequestBody.Value.Content.Get("application/json").Example)
				s.Must(err)
			}
			a.Want(path, string(example), http.StatusOK, "")
		}
	}
}
