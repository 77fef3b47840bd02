//! Puts our code in front of a method or function of PDO or pdo_mysql.

use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ClassEntry, ExecuteData};

use crate::php::zend::{Arguments, Handler, Php, class, guarded, owned};
use crate::sys::scope::PerStartup;

type RawHandler = Option<unsafe extern "C" fn(*mut ExecuteData, *mut Zval)>;

/// The method that a hook stands in front of.
pub struct Original(PerStartup<RawHandler>);

impl Original {
    pub const fn new() -> Self {
        Self(PerStartup::new())
    }

    /// At module start-up. Children have their own copy of an inherited method; later ones copy ours.
    pub fn replace(&self, class: &ClassEntry, name: &str, hook: Handler) {
        // SAFETY: these are internal functions, which nothing runs at start-up. The two handler
        // types differ only in references against pointers.
        unsafe {
            let Some(method) = class::find_method(class, name) else { return };
            let original = (*method).internal_function.handler;
            self.0.set(original);
            let children = class::descendants(class).into_iter().filter(|child| class::is_internal(child));
            for copy in children.filter_map(|child| class::find_method(child, name)) {
                if (*copy).internal_function.handler.map(|handler| handler as usize)
                    == original.map(|handler| handler as usize)
                {
                    (*copy).internal_function.handler = std::mem::transmute::<Handler, RawHandler>(hook);
                }
            }
        }
    }

    /// `replace`, for a function. That may have been disabled.
    pub fn replace_function(&self, name: &str, hook: Handler) {
        let Some(function) = class::find_function(name) else { return };
        // SAFETY: as above.
        unsafe {
            self.0.set((*function).internal_function.handler);
            (*function).internal_function.handler = std::mem::transmute::<Handler, RawHandler>(hook);
        }
    }

    /// Runs `hook`, and the original if that gives `None`.
    pub fn run(&self, frame: &mut ExecuteData, result: &mut Zval, hook: impl FnOnce(&Arguments) -> Php<Option<Zval>>) {
        let _this = frame.This.is_object().then(|| owned(&frame.This));
        match guarded(|| hook(&Arguments::new(frame)?)).flatten() {
            Ok(Some(value)) => *result = value,
            Ok(None) => self.call(frame, result),
            Err(_) => {}
        }
    }

    pub fn call(&self, frame: &mut ExecuteData, result: &mut Zval) {
        if let Some(original) = self.0.get() {
            // SAFETY: it is called as the engine would have called it.
            unsafe { original(frame, result) };
        }
    }
}
