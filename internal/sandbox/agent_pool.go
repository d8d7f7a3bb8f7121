package sandbox

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An agentPool is an Azure DevOps pool, or the runners of a GitHub repository, organisation or enterprise.
type agentPool struct {
	// address is the scope's URL on GitHub, and the organisation's URL and pool's name on Azure DevOps.
	address string
	// agents is keyed by name, in lower case.
	agents map[string]*poolAgent
	// dropsOneJobAgents is true of GitHub, which removes an ephemeral runner after its job.
	dropsOneJobAgents bool
}

// An enrolment holds the settings that an agent registers with.
type enrolment struct {
	name, group string
	labels      []string
	oneJob      bool
}

type poolAgent struct {
	enrolment
	id              int
	pool            *agentPool
	enabled, online bool
	created         time.Time
	job             *poolJob
	// host is the container group that runs the agent. It is nil if the agent is offline or run by a real program.
	host *containerGroup
	// credential stands for the key pair with which a real agent signs in after it has registered.
	credential string
}

type poolJob struct {
	id       int
	assigned time.Time
}

// agentService is what the pools of both services share.
type agentService struct {
	pools      []*agentPool
	jobsCutOff int
}

func (s *Sandbox) addAgentPool(pool *agentPool, address string) {
	pool.address, pool.agents = address, map[string]*poolAgent{}
	s.agents.pools = append(s.agents.pools, pool)
}

func (p *agentPool) agentNamed(name string) *poolAgent { return p.agents[strings.ToLower(name)] }

func (p *agentPool) agentNumbered(id string) *poolAgent {
	number, _ := strconv.Atoi(id)
	for _, a := range p.agents {
		if a.id == number {
			return a
		}
	}
	return nil
}

// listed returns the agents in order of ID, or with a name, the one that has it.
func (p *agentPool) listed(name string) []*poolAgent {
	if name == "" {
		return slices.SortedFunc(maps.Values(p.agents), func(a, b *poolAgent) int { return cmp.Compare(a.id, b.id) })
	}
	if a := p.agentNamed(name); a != nil {
		return []*poolAgent{a}
	}
	return nil
}

func (a *poolAgent) status() string {
	if a.online {
		return "online"
	}
	return "offline"
}

// registerAgent adds an agent, or replaces the one of that name, which keeps its ID and stays disabled if it was.
func (s *Sandbox) registerAgent(pool *agentPool, wanted enrolment) *poolAgent {
	a := pool.agentNamed(wanted.name)
	if a == nil {
		a = &poolAgent{id: s.next(), pool: pool, enabled: true, created: s.now}
		pool.agents[strings.ToLower(wanted.name)] = a
	}
	s.disconnect(a)
	a.enrolment, a.credential = wanted, rand.Text()
	return a
}

// disconnect takes an agent offline, and with it any job that it is running.
func (s *Sandbox) disconnect(a *poolAgent) {
	if a.job != nil {
		s.agents.jobsCutOff++
	}
	if a.host != nil {
		a.host.agent = nil
	}
	a.online, a.job, a.host = false, nil, nil
}

// deregister removes an agent. Its program exits, so a container that lives on registers it again.
func (s *Sandbox) deregister(a *poolAgent) {
	delete(a.pool.agents, strings.ToLower(a.name))
	if a.host != nil {
		s.exitProcess(a.host, 1, "The agent no longer exists on the server.")
	}
	s.disconnect(a)
}

func (s *Sandbox) assignJob(a *poolAgent, length time.Duration) {
	job := &poolJob{id: s.next(), assigned: s.now}
	a.job = job
	s.after(length, func() {
		if a.job != job {
			return
		}
		a.job = nil
		if !a.oneJob {
			return
		}
		if a.host != nil {
			s.exitProcess(a.host, 0, "Job completed with result: Succeeded")
		}
		s.disconnect(a)
		if a.pool.dropsOneJobAgents {
			s.deregister(a)
		}
	})
}

// enrolAgent answers an agent program's POST to register, or its PUT to replace an agent of the same name.
// GitHub's runner descends from Azure DevOps's agent, and speaks the same protocol.
func (s *Sandbox) enrolAgent(r *request, pool *agentPool, group string) *reply {
	var sent struct {
		Name      string
		Ephemeral bool
		Labels    []struct{ Name string }
	}
	if r.decode(&sent) != nil || sent.Name == "" {
		return devOpsError(http.StatusBadRequest, "ArgumentNullException", "Value cannot be null. Parameter name: agent.Name")
	}
	if r.method == http.MethodPost && pool.agentNamed(sent.Name) != nil {
		return devOpsError(http.StatusConflict, "TaskAgentExistsException", "The pool already contains an agent with name %s.", sent.Name)
	}
	wanted := enrolment{name: sent.Name, group: group, oneJob: sent.Ephemeral}
	for _, label := range sent.Labels {
		wanted.labels = append(wanted.labels, label.Name)
	}
	a := s.registerAgent(pool, wanted)
	view := devOpsAgentView(a, false)
	view["authorization"] = object{"clientId": a.credential}
	return respond(http.StatusOK, view)
}

// serveSession brings an agent program online, with POST, or takes it offline, with DELETE.
func (s *Sandbox) serveSession(r *request) *reply {
	credential := strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ")
	a := s.findAgent(func(a *poolAgent) bool { return a.credential == credential })
	switch {
	case a == nil:
		return devOpsError(http.StatusUnauthorized, "TaskAgentNotFoundException", "The agent no longer exists on the server.")
	case r.method == http.MethodDelete:
		s.disconnect(a)
		return respond(http.StatusNoContent, nil)
	case a.online:
		return devOpsError(http.StatusConflict, "TaskAgentSessionConflictException", "A session for this agent already exists.")
	default:
		a.online = true
		return respond(http.StatusOK, object{"sessionId": derivedGUID("session", credential), "agent": devOpsAgentView(a, false)})
	}
}

func (s *Sandbox) findAgent(matches func(*poolAgent) bool) *poolAgent {
	for _, pool := range s.agents.pools {
		for _, a := range pool.agents {
			if matches(a) {
				return a
			}
		}
	}
	return nil
}

func (s *Sandbox) snapshotAgents(snapshot Snapshot) {
	for _, a := range s.agentList() {
		a.Busy = false
		snapshot["agent "+a.Pool+" "+a.Name] = string(marshal(a))
	}
}
