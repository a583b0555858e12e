//! Starting the work that an action asks for. Nothing is started for an agent or a call that has ended meanwhile.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use super::stop::Clock;
use super::{Completed, Driver, Role, SubAgent, Work};
use crate::run::exchange::Exchange;
use crate::run::machine::AgentId;
use crate::run::state::{CallState, NOT_STARTED};
use crate::tool::job::Job;
use crate::{Context, End, Event, Outcome, Toolset};

impl<'a, 'o: 'a> Driver<'a, 'o> {
    pub(super) fn run_hooks(&mut self, agent: AgentId) {
        let Some(hooks) = self.machine.find(&agent).and_then(|machine| machine.run_hooks(self.options.values.clone()))
        else {
            return;
        };
        self.start(agent, None, Role::Preparation, async { Completed::Hooked(Box::new(hooks.await)) });
    }

    pub(super) fn send(&mut self, agent: AgentId) {
        let listener = self.listener(&agent).clone();
        let Some(machine) = self.machine.find(&agent).filter(|machine| machine.is_busy()) else { return };
        let Some(model) = machine.plan.model.clone() else { return machine.stop(End::Done) };
        self.learned.share_with(&mut machine.plan);
        let (Some(body), received) = (machine.request(&*model), Arc::default()) else { return };
        let exchange = Exchange::send(model, body, &machine.plan.settings, listener, Arc::clone(&received));
        self.start(agent, None, Role::Request(received), async { Completed::Sent(exchange.await) });
    }

    pub(super) fn check(&mut self, agent: AgentId, index: usize) {
        let Some((call, tools)) = self.open_call(&agent, index) else { return };
        let (name, arguments, checked) = (call.name.clone(), call.arguments.clone(), call.checked.clone());
        let (id, key) = (call.id.clone(), call.key.clone());
        let context = self.context(&agent, id, key.clone());
        self.start(agent, Some(key), Role::Preparation, async move {
            let prepared = tools.prepare(&name, &arguments, context, checked.as_deref()).await;
            Completed::Checked(index, prepared.map(|prepared| Box::new(prepared.into_owned())))
        });
    }

    /// To ask for the result of a write is to start it, so that too is synced first.
    pub(super) async fn ask(&mut self, agent: AgentId, index: usize) {
        let Some(call) = self.open_call(&agent, index).map(|(call, _)| call.to_call(None)) else { return };
        if call.needs_result && !call.read_only {
            self.sync().await;
        }
        if self.open_call(&agent, index).is_some()
            && let Some(approver) = &mut self.options.approver
        {
            let (key, decision) = (call.key.clone(), approver(call));
            self.start(agent, Some(key), Role::Preparation, async move { Completed::Decided(index, decision.await) });
        }
    }

    /// A write begins only once the log says that it has started, and if its agent has not been stopped meanwhile.
    pub(super) async fn run(&mut self, agent: AgentId, index: usize) {
        let Some((read_only, tools)) = self.open_call(&agent, index).map(|(call, tools)| (call.read_only, tools))
        else {
            return;
        };
        if !read_only {
            self.sync().await;
        }
        let Some(machine) = self.machine.find(&agent) else { return };
        let call = machine.call(index).filter(|_| !machine.is_stopping());
        let Some((mut prepared, call)) = call.and_then(|call| Some((self.prepared.remove(&call.key)?, call))) else {
            return machine.skip(index, Outcome::error(NOT_STARTED));
        };
        let (context, writes) = (prepared.context.clone().unwrap_or_default(), self.writes.clone());
        let role = Role::Call {
            index,
            read_only,
            context: context.clone(),
            queued: prepared.job.as_ref().and_then(Job::queued),
        };
        let key = call.key.clone();
        self.listener(&agent).emit(|| Event::CallStarted(call));
        self.start(agent, Some(key), role, async move {
            Completed::Ran(index, context.mark(tools.execute(&mut prepared, Some(&writes)).await))
        });
    }

    pub(super) fn delegate(&mut self, agent: AgentId, index: usize) {
        let Some(machine) = self.machine.find(&agent) else { return };
        let (Some(call), tools) = (machine.call(index), &machine.plan.tools) else { return };
        let timeout = tools.get(&call.name).and_then(|tool| tool.timeout).unwrap_or(tools.current_limits().timeout);
        let key = call.key.as_str().into();
        self.agents
            .insert(key, SubAgent { listener: self.listener(&agent).within(call), clock: Clock::Standing(timeout) });
    }

    pub(super) fn finish(&mut self, agent: AgentId, index: usize) {
        let Some(machine) = self.machine.find(&agent) else { return };
        let Some(state) = machine.open_call(index) else { return };
        let (Some(result), Some(call)) = (state.result.clone(), machine.call(index)) else { return };
        let (tools, is_stopping) = (machine.plan.tools_for(state).clone(), machine.is_stopping());
        let context = self.context(&agent, call.id, call.key.clone());
        if is_stopping {
            context.cancel();
        }
        let role = Role::Call { index, read_only: call.read_only, context: context.clone(), queued: None };
        self.start(agent, Some(call.key), role, async move {
            Completed::Ran(
                index,
                context.mark(tools.finish(&call.name, &call.arguments, context.clone(), result.0).await),
            )
        });
    }

    fn start(
        &mut self,
        agent: AgentId,
        call: Option<String>,
        role: Role,
        future: impl Future<Output = Completed> + Send + 'a,
    ) {
        let key = call.unwrap_or_else(|| agent.as_deref().unwrap_or_default().into());
        self.new_work = Some(Work { agent, key, role, future: Box::pin(future) });
    }

    fn open_call(&mut self, agent: &AgentId, index: usize) -> Option<(&CallState, Toolset)> {
        let machine = self.machine.find(agent)?;
        let call = machine.open_call(index)?;
        Some((call, machine.plan.tools_for(call).clone()))
    }

    fn context(&self, agent: &AgentId, id: String, key: String) -> Context {
        let progress = self.listener(agent).progress(&key);
        let context = Context::of_call(id, key, self.options.values.clone());
        match progress {
            Some(progress) => context.on_progress(progress),
            None => context,
        }
    }

    /// Waits until the log is on the disk, or the run is stopped. If the sync fails, the run does.
    async fn sync(&mut self) {
        let Some(mut sync) = self.log.as_mut().map(|log| log.sync()) else { return };
        let synced = poll_fn(|cx| {
            self.poll_signals(cx);
            if self.machine.is_stopping() { Poll::Ready(Ok(())) } else { sync.as_mut().poll(cx) }
        });
        if let Err(error) = synced.await {
            self.machine.stop(End::Failed(error));
        }
    }
}
