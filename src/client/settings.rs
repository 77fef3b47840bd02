//! Runs a borrower's settings: with the replies that its connection has kept, or else on the server.

use std::borrow::Cow;
use std::sync::Arc;

use super::attach;
use super::call::Call;
use super::request::Request;
use crate::conn::{Error, Result};
use crate::protocol::{Command, Event, Value, WholeResult};
use crate::session::{Settings, Tracker};
use crate::sql::{self, Action, Dialect, Setting, Variable};

/// A request whose statements are all settings.
pub struct SettingCall<'a> {
    request: Request<'a>,
    /// With literals for its bound values.
    text: Cow<'a, [u8]>,
    settings: Vec<Arc<Setting>>,
    /// MySQL gives some of a text's warnings at its prepare, and not again at the execution.
    prepare_warnings: u16,
    /// A server may warn about a literal that it takes as a bound value.
    has_plain_values: bool,
}

/// What a statement that is being prepared is, with its placeholders, if it can be a setting.
pub fn template(call: &Call, sql: &[u8]) -> Option<Arc<Setting>> {
    parse(call, sql, false)?.pop()
}

pub fn recognize<'a>(call: &Call, request: Request<'a>) -> Option<SettingCall<'a>> {
    let (held, values) = match request {
        // MySQL refuses that for a SET, and would take its text.
        Request::Prepared(.., style) if style.opens_cursor => return None,
        Request::Prepared(held, values, _) => (held, values),
        Request::Text(sql) | Request::Command { sql, .. } => {
            let mut settings = parse(call, sql, call.session.multi_statements)?;
            Arc::make_mut(settings.first_mut()?).keeps_warnings = request.is_command();
            return Some(SettingCall {
                request,
                text: sql.into(),
                settings,
                prepare_warnings: 0,
                has_plain_values: true,
            });
        }
    };
    let statement = &held.statement;
    let template = statement.setting.as_ref()?;
    // Under other settings than its prepare's it is no setting, unless that prepare is not at hand.
    let is_prepared =
        call.pooled.state.statements.has(held.key) || call.session.statements.deferred.contains(&held.key);
    if (is_prepared || !template.is_plain()) && !statement.fits(&call.session.settings) {
        return None;
    }
    // Under an `init` that is not plain, numbers as text may be in a wide character set.
    if template.action == Action::Show && (statement.warnings > 0 || !call.session.home.is_plain) {
        return None;
    }
    let text = with_literals(call, template, values)?;
    Some(SettingCall {
        request,
        settings: parse(call, &text, false)?,
        text: text.into(),
        prepare_warnings: statement.warnings,
        has_plain_values: values.iter().all(|value| !matches!(value, Value::Bytes(bytes) if !bytes.is_ascii())),
    })
}

/// Its results are then read with `Call::next_result`.
pub fn run(call: &mut Call, own: &SettingCall) -> Result<()> {
    let key = own.request.key();
    // Another statement's prepare has to reach the server before the settings change.
    let is_next = call.session.statements.deferred.iter().all(|deferred| Some(*deferred) == key);
    if is_next && !call.session.is_attached && call.session.is_in_preamble() && !may_be_outdated(call, own) {
        let mut replies = kept_replies(call, own);
        if replies.is_none() && run_behind_plan(call, own)? {
            replies = kept_replies(call, own);
        }
        if let Some(replies) = replies {
            call.session.statements.cancel_prepare(key);
            call.session.quoting.tracker = call.pooled.state.tracker;
            for (setting, reply) in own.settings.iter().zip(replies) {
                call.session.add_setting(setting, &reply, false);
                answer(call, own, reply);
            }
            return Ok(());
        }
    }
    run_on_server(call, own)
}

impl SettingCall<'_> {
    /// Whether the server gives its text the reply that it gives the request.
    fn is_like_text(&self) -> bool {
        self.prepare_warnings == 0 && self.has_plain_values
    }
}

fn parse(call: &Call, sql: &[u8], is_multiple: bool) -> Option<Vec<Arc<Setting>>> {
    let sql = call.read(sql);
    // A read has no effect to follow its session, and only a preamble has kept replies.
    if !call.session.is_in_preamble() && sql::is_select(sql) {
        return None;
    }
    let settings = sql::settings(sql, is_multiple)?;
    if !settings.iter().all(|setting| call.session.takes_setting(setting)) {
        return None;
    }
    Some(settings.into_iter().map(Arc::new).collect())
}

/// The text that sets what the statement sets with these values.
fn with_literals(call: &Call, template: &Setting, values: &[Value]) -> Option<Vec<u8>> {
    let Call { session, pooled, .. } = call;
    let types_parameters = matches!(pooled.server.dialect, Dialect::MySql(80022..));
    // Other servers give a user variable the client's collation for a parameter, and the connection's for a literal.
    // For a NULL they change the collation that it has in a way that no text does.
    let is_unsure = template.binds_user_variable && !types_parameters;
    let init = &pooled.server.init_settings;
    let has_names = session.settings.has_names().or(init.has_names()).unwrap_or(true);
    let is_target = |variable: &Variable| variable.is_user() && template.writes.contains(variable);
    let mut literals = Vec::new();
    for value in values {
        literals.push(match *value {
            Value::Null | Value::Bytes(_) if is_unsure && !session.home.is_plain => return None,
            Value::Null if is_unsure && (session.settings.writes(is_target) || init.writes(is_target)) => return None,
            Value::Null if template.binds_user_variable && types_parameters => b"CAST(NULL AS CHAR)".into(),
            Value::Null => b"NULL".into(),
            Value::Bool(flag) => u8::from(flag).to_string().into(),
            Value::Int(number) => number.to_string().into(),
            Value::Double(number) if number.is_finite() => format!("{number:e}").into(),
            Value::Double(_) | Value::Blob(_) | Value::Typed { .. } => return None,
            Value::Bytes(bytes) if bytes.len() > sql::MOST_SETTING_BYTES || is_unsure && !has_names => return None,
            Value::Bytes(bytes) => session.quoting.escaping.quote(bytes, ""),
        });
    }
    Some(call.read(&template.sql).filled(&literals))
}

/// Whether a statement of this process may have changed its outcome since the borrow.
fn may_be_outdated(call: &Call, own: &SettingCall) -> bool {
    let depends_on_server = |setting: &Arc<Setting>| {
        let has_database = matches!(setting.action, Action::Use(_)) || setting.reads.contains(&Variable::Database);
        has_database || !setting.from_globals.is_empty()
    };
    own.settings.iter().any(depends_on_server) && call.pooled.has_missed_change()
}

fn kept_replies(call: &Call, own: &SettingCall) -> Option<Vec<WholeResult>> {
    let replies = call.session.kept_replies(&call.pooled.state, &own.settings)?;
    // Then its execution has no warning, and the prepare's are gone.
    let has_only_prepares = |reply: &WholeResult| {
        reply.status.warnings == own.prepare_warnings
            && (own.prepare_warnings == 0 || !call.pooled.state.keeps_warnings)
    };
    if own.is_like_text() || replies.iter().all(has_only_prepares) { Some(replies) } else { None }
}

/// If the connection has other settings than the session, runs these in one flight with the plan that undoes those.
/// False if there is no need, or if the server refuses: the borrower's own statement then gets the error.
fn run_behind_plan(call: &mut Call, own: &SettingCall) -> Result<bool> {
    let state = &call.pooled.state;
    let present = &state.settings;
    // There is nothing to undo. What was run ahead in vain could cost a new connection its life, and the next one too.
    if *present == call.session.settings || state.is_bare() {
        return Ok(false);
    }
    let mut reached = call.session.settings.clone();
    let mut sets = call.session.preamble().sets.to_vec();
    let mut database = None;
    for setting in &own.settings {
        match &setting.action {
            Action::Use(name) => {
                database = Some(name.clone());
                reached.database = Some(name.clone());
            }
            Action::Set | Action::Show => sets.push(reached.applied(setting, false)),
        }
    }
    let needs_use_reply = database.is_some();
    let needs_replies = sets.len() > call.session.preamble().sets.len();
    // What the call does not touch stays, as later settings may still ask for it.
    let settings = Settings {
        database: database.or_else(|| present.database.clone()),
        sets: if needs_replies { sets.into() } else { present.sets.clone() },
    };
    Ok(attach::run_ahead(call, &settings, needs_use_reply, needs_replies)?.is_none())
}

/// Reads the whole reply, as only that shows what the session has become.
fn run_on_server(call: &mut Call, own: &SettingCall) -> Result<()> {
    let intent = call.intent_of(&own.text);
    let keeps_replies = call.session.is_in_preamble() && own.has_plain_values;
    let key = own.request.key();
    if own.is_like_text() {
        call.session.statements.cancel_prepare(key);
    }
    own.request.attach(call, intent)?;
    // MySQL holds back what a statement with rows has changed until its next OK, which must not be a setting's.
    let state = &call.pooled.state;
    let may_hold_back = !call.pooled.server.is_mariadb() && state.tracker == Tracker::All;
    if may_hold_back && (!call.session.is_in_preamble() || state.traces.has_run) {
        call.push_ahead(Command::Ping)?;
    }
    let request = if key.is_some() && own.is_like_text() { Request::Text(&own.text) } else { own.request };
    request.send(call)?;
    let mut settings = own.settings.iter();
    let mut is_unknown = false;
    while call.pooled.connection.codec.unanswered() > 0 {
        let setting = settings.next().filter(|_| !is_unknown);
        let mut reply = match call.pooled.connection.whole_result(call.wait) {
            Ok(reply) => reply,
            Err(error) => {
                if !is_unknown && setting.is_none_or(|setting| setting.is_list) {
                    call.session.will_run(intent, None);
                }
                return fail(call, error);
            }
        };
        reply.status.warnings = reply.status.warnings.saturating_add(own.prepare_warnings);
        match setting {
            Some(setting) if call.session.add_setting(setting, &reply, true) => {
                call.pooled.state.add_setting(setting, reply.clone(), keeps_replies);
            }
            _ => {
                if !std::mem::replace(&mut is_unknown, true) {
                    call.session.will_run(intent, None);
                }
                let event = if reply.columns.is_empty() { Event::Done } else { Event::EndOfRows };
                call.session.observe(&event(reply.status.clone()));
            }
        }
        answer(call, own, reply);
    }
    Ok(())
}

/// `reply` is that to the text.
fn answer(call: &mut Call, own: &SettingCall, mut reply: WholeResult) {
    if let Request::Prepared(held, ..) = own.request
        && let Some(template) = &held.statement.setting
    {
        call.session.pins.note_setting(template);
    }
    if own.prepare_warnings > 0 {
        let all = reply.status.warnings;
        reply.status.warnings -= own.prepare_warnings;
        call.session.replace_warnings(if call.pooled.state.keeps_warnings { all } else { reply.status.warnings });
    }
    call.ready.push_back(Ok(reply));
}

/// An error that follows other results waits for its turn.
fn fail(call: &mut Call, error: Error) -> Result<()> {
    call.observe(Err(&error));
    if call.is_broken() || call.ready.is_empty() {
        return Err(error);
    }
    call.ready.push_back(Err(error));
    Ok(())
}
